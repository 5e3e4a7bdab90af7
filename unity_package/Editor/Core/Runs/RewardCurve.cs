using System.Collections.Generic;
using System.Linq;

namespace FastAgents
{
    /// <summary>A reward history, scaled to a square from 0 to 1.</summary>
    public sealed class RewardCurve
    {
        public double Low { get; }
        public double High { get; }
        public (float X, float Y)[] Points { get; }

        /// <param name="history">At least one point, in the order of the steps.</param>
        public RewardCurve(IReadOnlyList<(double Step, double Reward)> history)
        {
            Low = history.Min(point => point.Reward);
            High = history.Max(point => point.Reward);
            var (first, last) = (history[0].Step, history[history.Count - 1].Step);
            Points = history.Select(point => (Share(point.Step, first, last), Share(point.Reward, Low, High))).ToArray();
        }

        static float Share(double value, double from, double to) => to > from ? (float)((value - from) / (to - from)) : 0.5f;
    }
}
