# Agents that win or lose together. In Unity, register them with a SimpleMultiAgentGroup and pay it with AddGroupReward.
#   fastagents-learn config/poca.yaml --env path/to/Game --num-envs 8 --run-id team
behaviors:
  MyAgent:
    trainer_type: poca        # PPO's keys, except shared_critic
    hyperparameters:
      buffer_size: 10240      # every member's decision is a step
      batch_size: 1024
      learning_rate: 3.0e-4
      learning_rate_schedule: constant
      beta: 0.01
    network_settings:
      hidden_units: 256       # also the width of the critic's attention, so a multiple of 4
      num_layers: 2
    time_horizon: 64
    max_steps: 5000000
    summary_freq: 50000
    # self_play: {}           # for two teams that play against each other
