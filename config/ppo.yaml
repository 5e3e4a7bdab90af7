# Plain PPO on vector observations. A key that is left out has the default of mlagents-learn.
#   fastagents-learn config/ppo.yaml --env path/to/Game --num-envs 8 --run-id first
behaviors:
  MyAgent:                    # the Behavior Name in Unity's Behavior Parameters
    trainer_type: ppo
    hyperparameters:
      buffer_size: 10240      # steps gathered for each update
      batch_size: 512         # steps in each gradient step
      num_epoch: 3            # passes over the buffer
      learning_rate: 3.0e-4
      learning_rate_schedule: linear  # falls to zero at max_steps, or constant
      beta: 5.0e-3            # raise it if Policy/Entropy drops before the reward rises
      epsilon: 0.2            # how far one update may move the policy
    network_settings:
      normalize: true         # for observations that are not already about -1 to 1
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99           # looks about 1 / (1 - gamma) decisions ahead
    max_steps: 1000000
    summary_freq: 20000
