# Two teams play each other: one learns while the other uses earlier copies of the policy. Watch the ELO, not the reward.
# In Unity, give the sides different Team Ids, and end each game with a reward above 0 for a win and below 0 for a loss.
# If the sides differ in what they observe or do, give each its own behavior, both with a self_play section.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 1024
      buffer_size: 10240
      learning_rate_schedule: constant
    self_play:
      save_steps: 30000       # steps between copies of the policy
      window: 10              # copies kept as opponents
      swap_steps: 5000        # the opponents' steps between changes of opponent
      play_against_latest_model_ratio: 0.5
      team_change: 150000     # steps until the other team learns
    max_steps: 10000000
