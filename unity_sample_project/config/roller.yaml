# The Roller scene of this project. The behavior's settings are those of fastagents-learn --demo.
behaviors:
  Roller:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 2.0e-3
      beta: 1.0e-3
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
      learning_rate_schedule: linear
    network_settings:
      normalize: true
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.95
        strength: 1.0
    time_horizon: 32
    max_steps: 100000
    summary_freq: 5000
env_settings:
  num_areas: 32  # copies of the floor in each player
