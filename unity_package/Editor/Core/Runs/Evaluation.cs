using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using static System.FormattableString;

namespace FastAgents
{
    /// <summary>One `fastagents evaluate` process, which plays a run's models. Like a run, it is followed through files.</summary>
    public sealed class Evaluation
    {
        readonly RunTicket ticket;
        readonly string stateFolder;

        public bool IsRunning { get; private set; } = true;

        /// <summary>Empty until it has ended.</summary>
        public IReadOnlyList<Score> Scores { get; private set; } = new Score[0];

        /// <summary>What it has printed, without the results.</summary>
        public string Log { get; private set; } = "";

        public string RunFolder => ticket.RunFolder;
        public bool HasFailed => !IsRunning && Scores.Count == 0 && !ticket.StopWanted;

        public string Status =>
            IsRunning ? "Evaluating. If the game is in the editor, press Play."
            : Scores.Count > 0 ? "Evaluated. Assign the model that you want."
            : HasFailed ? "The evaluation failed. See below."
            : "The evaluation was cancelled.";

        Evaluation(RunTicket ticket, string stateFolder)
        {
            this.ticket = ticket;
            this.stateFolder = stateFolder;
            Poll();
        }

        public static Evaluation Start(string trainer, RunRequest request, string runFolder, string project, string stateFolder)
        {
            if (Attach(stateFolder)?.IsRunning == true) throw new UserException("An evaluation is under way. Cancel it first.");
            var arguments = request.EvaluationArguments(project, runFolder);
            var ticket = new RunTicket { RunFolder = runFolder };
            ticket.Launch(TrainerLocator.Tools(trainer), arguments, project, LogIn(stateFolder));
            ticket.Write(TicketIn(stateFolder));
            return new Evaluation(ticket, stateFolder);
        }

        /// <summary>The evaluation that was started last, running or not, or null.</summary>
        public static Evaluation Attach(string stateFolder) =>
            RunTicket.TryRead(TicketIn(stateFolder)) is RunTicket ticket ? new Evaluation(ticket, stateFolder) : null;

        /// <summary>A new run replaces the models, so their scores must not be shown again.</summary>
        public void Forget() => File.Delete(TicketIn(stateFolder));

        public void Poll()
        {
            if (!IsRunning) return;
            IsRunning = ticket.IsAlive(); // before the file is read, so that the results of an ended process are in it
            var lines = (Files.TryRead(LogIn(stateFolder)) ?? "").Split(new[] { '\r', '\n' }, StringSplitOptions.RemoveEmptyEntries);
            // The results are indented JSON, so only their outer braces stand alone on a line.
            var (first, last) = (Array.LastIndexOf(lines, "{"), Array.LastIndexOf(lines, "}"));
            Log = string.Join("\n", lines.Take(first < 0 ? lines.Length : first).TakeLast(TrainingRun.LogLines));
            if (IsRunning || first < 0 || last < first) return;
            try
            {
                var results = Json.Parse(string.Join("\n", lines, first, last - first + 1))["results"];
                Scores = results.Items.Where(result => result["complete"].Flag == true).Select(result => new Score(result)).ToList();
            }
            catch (FormatException) { } // it counts as failed
        }

        /// <summary>An evaluation writes nothing, so it can be killed. Its players end with it.</summary>
        public void Cancel()
        {
            if (!IsRunning) return;
            ticket.StopWanted = true;
            ticket.Kill();
            ticket.Write(TicketIn(stateFolder));
        }

        static string LogIn(string stateFolder) => Path.Combine(stateFolder, "evaluation.log");
        static string TicketIn(string stateFolder) => Path.Combine(stateFolder, "evaluation.json");
    }

    /// <summary>How one model played.</summary>
    public sealed class Score
    {
        public string Model { get; }
        public string Behavior { get; }
        public string Summary { get; }

        internal Score(Json result)
        {
            (Model, Behavior) = (result["model"].Text, result["behavior"].Text);
            var (low, high) = (result["low"].Number, result["high"].Number);
            var better = result["worse_than"].Items.Select(model => Path.GetFileName(model.Text)).ToList();
            Summary = Invariant($"{Path.GetFileName(Model)} earns {result["mean"].Number:0.###}") +
                (low == null ? "" : Invariant($" (probably {low:0.###} to {high:0.###})")) +
                Invariant($" over {result["episodes"].Number:N0} episodes.") +
                (better.Count == 0 ? "" : $" It is worse than {string.Join(" and ", better)}.");
        }
    }
}
