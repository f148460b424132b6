"""Moving sessions into the archive, bringing them back, and looking after what is there."""
