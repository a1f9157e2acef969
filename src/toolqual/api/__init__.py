"""The operations behind the commands, from input files to reports. `toolqual` exports the public ones."""
