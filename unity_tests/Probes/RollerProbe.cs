using System.IO;
using System.Linq;
using Roller;

namespace FastAgents.Tests
{
    /// <summary>Plays recorded episodes by the sample's rules, for comparison with the Python scene.</summary>
    static class RollerProbe
    {
        public static object Replay(string episodesFile)
        {
            var rules = new RollerRules();
            var episodes = Json.Parse(File.ReadAllText(episodesFile)).Items.Select(episode =>
            {
                rules.Begin(episode["angle"].Number.Value, episode["distance"].Number.Value);
                var first = rules.Observe();
                var steps = episode["actions"].Items.Select(push =>
                {
                    var (reward, ended) = rules.Step((float)push.Items[0].Number, (float)push.Items[1].Number);
                    return new { reward, ended, obs = rules.Observe() };
                });
                return new { first, steps = steps.ToList() };
            });
            return new
            {
                name = RollerRules.BehaviorName,
                sizes = new[] { RollerRules.ObservationSize, RollerRules.ActionSize, RollerRules.MaxSteps },
                distances = new[] { RollerRules.NearestTarget, RollerRules.FarthestTarget },
                episodes = episodes.ToList(),
            };
        }
    }
}
