"""Times `kerneq run` on a folder of other people's programs."""
