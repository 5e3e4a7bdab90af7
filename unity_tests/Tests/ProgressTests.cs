using System;
using System.IO;
using System.Linq;

namespace FastAgents.Tests
{
    static class ProgressTests
    {
        const string Report = @"{""format_version"": 1, ""started"": 1700000000.25, ""state"": ""training"", ""players"": 4,
            ""limit"": null, ""added_later"": [{}], ""lessons"": [{""parameter"": ""wall"", ""number"": 0, ""name"": ""low""}],
            ""behaviors"": [{""name"": ""K\u00e4rt \""1\"""", ""step"": 12500, ""max_steps"": 50000, ""steps_per_s"": 1234.2,
              ""seconds_left"": 600, ""reward"": 0, ""elo"": null, ""model"": ""C:\\new\\a.onnx"",
              ""history"": [{""step"": 100, ""reward"": -1e0}, {""step"": 150, ""reward"": NaN}, {""step"": 200, ""reward"": 3},
                {""step"": 500, ""reward"": 0}]}]}";

        public static void AReportIsRead()
        {
            var progress = RunProgress.TryParse(Report);
            Check.Equal((1700000000.25, "training", 4, (string)null), (progress.Started, progress.State, progress.Players, progress.Limit));
            Check.Items(progress.Lessons, "wall: low");
            var kart = progress.Behaviors.Single();
            Check.Equal(("Kärt \"1\"", @"C:\new\a.onnx", 0.25f, "12,500 of 50,000 steps"), (kart.Name, kart.Model, kart.Fraction, kart.Steps));
            Check.Equal("reward 0, 1,234 steps/s, 10 min left", kart.Summary(running: true));
            Check.Equal("reward 0", kart.Summary(running: false));
        }

        public static void FindingsAreShownWithTheirAdvice()
        {
            Check.Items(RunProgress.TryParse(Report).Findings);
            var progress = RunProgress.TryParse(@"{""format_version"": 1, ""findings"": [
                {""kind"": ""same_reward"", ""behavior"": ""Push"", ""step"": 40000, ""evidence"": ""Seen."", ""advice"": ""Try.""},
                {""kind"": ""plateau"", ""behavior"": ""Kart"", ""step"": 90000, ""evidence"": ""Flat."", ""advice"": ""Stop.""}]}");
            Check.Items(progress.Findings, ("Push: Seen.\n\nTry.", true), ("Kart: Flat.\n\nStop.", false));
        }

        public static void AnythingButAWholeReportIsIgnored()
        {
            var others = Enumerable.Range(0, Report.Length).Select(length => Report[..length])
                .Concat(new[] { null, "[]", Report + "}", "\"\\uZZZZ\"", new string('[', 100_000) });
            Check.Items(others.Where(text => RunProgress.TryParse(text) != null));
        }

        public static void ANameThatLooksLikeADateStaysText()
        {
            var progress = RunProgress.TryParse(Report.Replace("low", "2024-01-02T03:04:05"));
            Check.Items(progress.Lessons, "wall: 2024-01-02T03:04:05");
        }

        public static void ALaterFormatIsNotGuessedAt()
        {
            var progress = RunProgress.TryParse(Report.Replace("version\": 1", "version\": 2"));
            Check.Equal((true, 0), (progress.IsTooNew, progress.Behaviors.Count));
        }

        public static void TheCurveFillsItsSquare()
        {
            var curve = new RewardCurve(RunProgress.TryParse(Report).Behaviors[0].History);
            Check.Equal((-1.0, 3.0), (curve.Low, curve.High));
            Check.Items(curve.Points, (0f, 0f), (0.25f, 1f), (1f, 0.25f));
            Check.Items(new RewardCurve(new[] { (0.0, 2.0), (10.0, 2.0) }).Points, (0f, 0.5f), (1f, 0.5f));
        }

        public static void AnotherProcessWithTheTrainersIdIsLeftAlone()
        {
            using var scratch = new Scratch();
            new RunTicket { RunFolder = scratch.At("run"), ProcessId = Environment.ProcessId, ProcessStart = 1 }.Write(scratch.At("run.json"));
            var run = TrainingRun.Attach(scratch.Folder);
            Check.Equal((false, true, scratch.At("run")), (run.IsRunning, run.HasFailed, run.RunFolder));
        }

        public static void AnotherRunOfTheSameIdIsNeitherShownNorStopped()
        {
            using var scratch = new Scratch();
            using var self = System.Diagnostics.Process.GetCurrentProcess();
            new RunTicket
            {
                RunFolder = scratch.At("run"),
                ProcessId = self.Id,
                ProcessStart = (self.StartTime.ToUniversalTime() - DateTime.UnixEpoch).TotalSeconds,
                Launched = 1700000001,
                LeftoverStarted = 1700000000.25,
            }.Write(scratch.At("run.json"));
            var stop = scratch.At("run/run_logs/stop");
            scratch.Write("run/run_logs/progress.json", Report);
            TrainingRun.Attach(scratch.Folder).RequestStop();
            Check.Equal((true, false), (TrainingRun.Attach(scratch.Folder).Progress == null, File.Exists(stop)));

            scratch.Write("run/run_logs/progress.json", Report.Replace("1700000000.25", "1700000001.5"));
            Check.Equal((false, true), (TrainingRun.Attach(scratch.Folder).Progress == null, File.Exists(stop)));
        }

        public static void AModelNeverReplacesAnother()
        {
            using var project = new Scratch();
            string Copy(string content) =>
                ModelStore.Copy(project.Write("results/first/Kart.onnx", content), project.At("results/first"), project.Folder);

            Check.Items(
                new[] { Copy("old"), Copy("old"), Copy("new") },
                "Assets/Models/Kart-first.onnx", "Assets/Models/Kart-first.onnx", "Assets/Models/Kart-first-2.onnx");
            Check.Equal("old", File.ReadAllText(project.At("Assets/Models/Kart-first.onnx")));
            Check.Refused("fastagents export", () => ModelStore.Copy(project.At("gone.onnx"), "first", project.Folder));
        }
    }
}
