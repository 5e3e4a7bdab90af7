# Environment parameters, which the game reads with Academy.Instance.EnvironmentParameters.GetWithDefault.
# A sampler gives a fresh value at every read.
behaviors:
  MyAgent:
    trainer_type: ppo
    max_steps: 1000000

environment_parameters:
  gravity: 9.81
  mass:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.5, max_value: 4}
  friction:
    sampler_type: gaussian
    sampler_parameters: {mean: 0.6, st_dev: 0.1}
  wind:
    sampler_type: multirangeuniform  # uniform over all the intervals together
    sampler_parameters:
      intervals: [[-3, -1], [1, 3]]
