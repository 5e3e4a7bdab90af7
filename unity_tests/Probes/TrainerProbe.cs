using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Threading;

namespace FastAgents.Tests
{
    /// <summary>Does to a real trainer what the window does, and reports what the window would show.</summary>
    static class TrainerProbe
    {
        static readonly TimeSpan Patience = TimeSpan.FromMinutes(5); // only a hang takes this long

        public static object Drive(string trainer, string project, string flags)
        {
            var state = Path.Combine(project, "Library");
            var request = new RunRequest { config = "roller.yaml", runId = "Ann's run & $co é", moreFlags = flags };
            var seen = new Dictionary<string, object>
            {
                ["trainers"] = SchemaNode.Behavior(SchemaSource.Fetch(trainer), null)["trainer_type"].Choices,
            };
            TrainingRun Start() => TrainingRun.Start(trainer, request, project, state);

            // Each wait finds the run afresh, as after a domain reload.
            TrainingRun Await(string name, Func<TrainingRun, bool> condition = null)
            {
                var run = TrainingRun.Attach(state);
                for (var clock = Stopwatch.StartNew(); run.IsRunning && condition?.Invoke(run) != true; run.Poll())
                {
                    if (clock.Elapsed > Patience) throw new TimeoutException($"{name}: {run.LogTail}");
                    Thread.Sleep(50);
                }
                seen[name] = new { run.IsRunning, run.HasFailed, run.Status, run.LogTail, run.RunFolder, run.Progress?.Behaviors };
                return run;
            }

            void Evaluate(string name, string runFolder, bool cancel = false)
            {
                Evaluation.Start(trainer, request, runFolder, project, state);
                if (cancel) Evaluation.Attach(state).Cancel();
                var evaluation = Evaluation.Attach(state);
                for (var clock = Stopwatch.StartNew(); evaluation.IsRunning; evaluation.Poll())
                {
                    if (clock.Elapsed > Patience) throw new TimeoutException($"{name}: {evaluation.Log}");
                    Thread.Sleep(50);
                }
                seen[name] = new { evaluation.HasFailed, evaluation.Status, evaluation.Log, evaluation.Scores };
            }

            try
            {
                Start();
                var training = Await("training", run => run.Progress?.Behaviors.FirstOrDefault()?.History.Count > 0);
                Check.Refused("under way", () => Start());
                training.RequestStop();
                var model = Await("stopped").Progress.Behaviors[0].Model;
                seen["asset"] = ModelStore.Copy(model, training.RunFolder, project);

                Evaluate("evaluated", training.RunFolder);
                Evaluate("cancelled", training.RunFolder, cancel: true);
                Evaluate("no such run", Path.Combine(project, "gone"));

                Start();
                Await("taken");

                request.runId = "quit";
                Start().RequestStopAndConfirm(Patience);
                // The editor is gone now, so nothing repeats the request.
                var ticket = RunTicket.TryRead(Path.Combine(state, "run.json"));
                ticket.StopWanted = false;
                ticket.Write(Path.Combine(state, "run.json"));
                Await("quit");

                request.runId = "killed";
                Start();
                Await("started", run => run.Progress != null).Kill();
                Await("killed");

                request.moreFlags = "--no-such-flag";
                Start();
                Await("bad flag");
                return seen;
            }
            finally
            {
                TrainingRun.Attach(state)?.Kill();
                Evaluation.Attach(state)?.Cancel();
            }
        }
    }
}
