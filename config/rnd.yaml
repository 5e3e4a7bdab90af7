# For rewards too rare to stumble on. Random network distillation pays for observations that have seldom been seen.
# Unlike curiosity, it is not drawn to outcomes that are merely random.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
      beta: 1.0e-2
    reward_signals:
      extrinsic:              # list it too, or the game's own reward is not used
        gamma: 0.99
      rnd:
        strength: 0.01
        gamma: 0.99
        learning_rate: 1.0e-4 # the higher, the sooner a place stops being new
        network_settings:
          hidden_units: 64
    max_steps: 5000000
