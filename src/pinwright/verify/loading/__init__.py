"""Whether native code will load, worked out from the files as the dynamic loader would."""
