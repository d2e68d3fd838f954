"""From the user's definitions to a task in integers, with as few actions in it as is safe."""
