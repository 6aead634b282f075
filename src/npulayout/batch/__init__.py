"""Work on whole folders and checkpoints."""
