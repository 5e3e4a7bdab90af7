"""These modules turn what agents saw and did into steps and episodes. They never import torch."""
