"""Talking to Unity: the gRPC server, messages and arrays, side channels and player processes. No torch."""
