"""The demos. Each module has `run(folder, seed)`, which fills the folder and prints a summary."""
