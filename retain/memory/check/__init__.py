"""The rules of `memory check`, and the advice that goes with each finding."""
