"""The pool of players, and the collector processes that answer them. Nothing here imports torch."""
