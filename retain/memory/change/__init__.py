"""The one way in which knowledge is changed: all of a change happens, or none of it."""
