"""The results folder, in the layout of mlagents-learn."""
