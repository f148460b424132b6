"""Getting notes back from transcripts, where no history has them: `memory rescue`."""
