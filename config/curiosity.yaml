# For rewards too rare to stumble on. Curiosity pays for outcomes that a learnt model fails to predict.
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
      curiosity:
        strength: 0.02        # keep Policy/Curiosity Reward below the reward of a success
        gamma: 0.99
        learning_rate: 3.0e-4
        network_settings:
          hidden_units: 128
    max_steps: 5000000
