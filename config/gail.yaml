# GAIL pays the agent for behaving like your recordings, which Unity's Demonstration Recorder makes.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
    reward_signals:
      extrinsic:              # remove it, and raise the strength below to 1, to learn from the recordings alone
        gamma: 0.99
      gail:
        demo_path: demos/Expert.demo  # a file or a folder of them, from the working directory
        strength: 0.05        # its reward is always positive, so a high strength teaches the agent to linger
        gamma: 0.99
        use_actions: true     # false compares only what is observed
        use_vail: false       # true weakens a discriminator that wins too easily
    max_steps: 2000000
