using System;
using System.Collections.Generic;
using System.Linq;
using static System.FormattableString;

namespace FastAgents
{
    /// <summary>One behavior's part of the progress file.</summary>
    public sealed class BehaviorProgress
    {
        public string Name { get; }
        public IReadOnlyList<(double Step, double Reward)> History { get; }

        /// <summary>The exported .onnx, or null.</summary>
        public string Model { get; }

        public float Fraction { get; }
        public string Steps { get; }

        readonly Json json;

        internal BehaviorProgress(Json json)
        {
            this.json = json;
            Name = json["name"].Text ?? "";
            Model = json["model"].Text;
            History = json["history"].Items
                .Where(point => point["step"].Number != null && point["reward"].Number != null)
                .Select(point => (point["step"].Number.Value, point["reward"].Number.Value))
                .ToList();
            var (step, maxSteps) = (json["step"].Number ?? 0, json["max_steps"].Number ?? 0);
            Fraction = maxSteps > 0 ? (float)Math.Min(1, step / maxSteps) : 0;
            Steps = Invariant($"{step:N0} of {maxSteps:N0} steps");
        }

        public string Summary(bool running)
        {
            var parts = new List<string>();
            if (json["reward"].Number is double reward) parts.Add(Invariant($"reward {reward:0.###}"));
            if (json["elo"].Number is double elo) parts.Add(Invariant($"ELO {elo:0}"));
            if (running && json["steps_per_s"].Number is double speed) parts.Add(Invariant($"{speed:N0} steps/s"));
            if (running && json["seconds_left"].Number is double left) parts.Add($"{Duration(left)} left");
            return string.Join(", ", parts);
        }

        static string Duration(double seconds) =>
            seconds < 90 ? Invariant($"{seconds:0} s")
            : seconds < 90 * 60 ? Invariant($"{seconds / 60:0} min")
            : seconds < 48 * 3600 ? Invariant($"{seconds / 3600:0.#} h")
            : Invariant($"{seconds / 86400:N0} days");
    }
}
