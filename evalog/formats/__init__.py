"""Users' files and trace conventions."""
