using System;
using System.Collections.Generic;
using System.Linq;

namespace FastAgents
{
    /// <summary>The trainer's run_logs/progress.json.</summary>
    public sealed class RunProgress
    {
        const int FormatVersion = 1;

        public double Started { get; }
        public double Updated { get; }
        public string State { get; }
        public string Message { get; }
        public int Players { get; }
        public string Limit { get; }
        public IReadOnlyList<string> Lessons { get; }
        public IReadOnlyList<BehaviorProgress> Behaviors { get; }

        /// <summary>What the diagnosis has seen, and what to try. A plateau is news, but no fault.</summary>
        public IReadOnlyList<(string Text, bool IsFault)> Findings { get; }

        /// <summary>Written by a later trainer, in a form that this package does not know.</summary>
        public bool IsTooNew { get; }

        public bool IsSaved => State == "finished" || State == "stopped";
        public bool IsOver => IsSaved || State == "failed";

        RunProgress(Json json)
        {
            IsTooNew = json["format_version"].Number > FormatVersion;
            Started = json["started"].Number ?? 0;
            Updated = json["updated"].Number ?? 0;
            if (IsTooNew) json = default;
            State = json["state"].Text ?? "";
            Message = json["message"].Text ?? "";
            Players = (int)(json["players"].Number ?? 0);
            Limit = json["limit"].Text;
            Lessons = json["lessons"].Items.Select(lesson => $"{lesson["parameter"].Text}: {lesson["name"].Text}").ToList();
            Behaviors = json["behaviors"].Items.Select(behavior => new BehaviorProgress(behavior)).ToList();
            Findings = json["findings"].Items.Select(finding => (
                $"{finding["behavior"].Text}: {finding["evidence"].Text}\n\n{finding["advice"].Text}",
                finding["kind"].Text != "plateau")).ToList();
        }

        /// <summary>Null for a file that is missing, cut short or something else.</summary>
        public static RunProgress TryParse(string text)
        {
            try
            {
                var json = Json.Parse(text ?? "");
                return json["format_version"].IsNull ? null : new RunProgress(json);
            }
            catch (FormatException)
            {
                return null;
            }
        }
    }
}
