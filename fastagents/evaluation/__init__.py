"""Plays finished models to measure and compare them. ONNX files are played without torch."""
