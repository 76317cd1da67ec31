"""What `attest demo` plays: story.py has the scenes, stage.py runs their commands, and agents.py has the actors."""
