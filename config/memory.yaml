# An agent that must act on something it no longer sees. An LSTM carries its memory through the episode.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256         # at least sequence_length
      buffer_size: 4096
    network_settings:
      num_layers: 1
      memory:
        sequence_length: 32   # decisions that the gradient reaches back; cover the gap from cue to use
        memory_size: 128      # an even number
    max_steps: 3000000
