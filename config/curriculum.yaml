# A parameter that gets harder as the agent gets better. Each summary shows the lesson, its measure and its threshold.
behaviors:
  MyAgent:
    trainer_type: ppo
    max_steps: 3000000

environment_parameters:
  gap_width:
    curriculum:
      - name: Narrow
        value: 1.0
        completion_criteria:
          behavior: MyAgent
          measure: reward           # the mean return of the last min_lesson_length episodes
          threshold: 0.8
          min_lesson_length: 200
      - name: Mixed
        value:
          sampler_type: uniform
          sampler_parameters: {min_value: 1, max_value: 3}
        completion_criteria:
          behavior: MyAgent
          measure: progress         # steps as a share of max_steps
          threshold: 0.5
          require_reset: true       # restart every episode when this lesson ends
      - name: Wide                  # the last lesson never ends
        value: 3.0
