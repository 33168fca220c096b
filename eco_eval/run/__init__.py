"""The engine, which calls a system and scores what it gives, and the runs that it keeps."""
