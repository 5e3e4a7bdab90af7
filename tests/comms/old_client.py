"""Replays prepared requests with whatever grpcio this Python has, back to Python 3.6. Started as a player."""

import os
import sys
import time

import grpc

port = int(sys.argv[sys.argv.index("--mlagents-port") + 1])
folder, pause_s = sys.argv[-2], float(sys.argv[-1])
with open(os.path.join(folder, f"host-{port}")) as file:
    host = file.read()
call = grpc.insecure_channel(f"{host}:{port}").unary_unary("/communicator_objects.UnityToExternalProto/Exchange")
with open(os.path.join(folder, f"log-{port}"), "w", buffering=1) as log:
    for name in ["hello", "ready", "first", "pause", "step", "announce", *["step"] * 4]:
        if name == "pause":
            time.sleep(pause_s)
        elif name == "announce":
            print("held", file=log)
            while not os.path.exists(os.path.join(folder, "go")):
                time.sleep(0.05)
        else:
            with open(os.path.join(folder, name), "rb") as file:
                request = file.read()
            began = time.time()
            reply = call(request)
            print(name, len(request), reply.hex(), time.time() - began, file=log)
    print("finished", file=log)
time.sleep(3600)
