using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Threading;

namespace FastAgents
{
    /// <summary>
    /// One fastagents-learn process. It is followed through files alone, because pipes and signals would not outlast the
    /// domain reload that pressing Play causes.
    /// </summary>
    public sealed class TrainingRun
    {
        public const string LogVariable = "FASTAGENTS_LOG_FILE";

        const double ExitSeconds = 30; // a process that outlasts its last word by this long is only waiting to be reaped
        const int LogBytes = 16_384;
        internal const int LogLines = 12;

        readonly RunTicket ticket;
        readonly string stateFolder;

        public bool IsRunning { get; private set; } = true;

        /// <summary>Null until this run has reported.</summary>
        public RunProgress Progress { get; private set; }

        public string LogTail { get; private set; } = "";
        public string LogPath => LogIn(stateFolder);
        public string RunFolder => ticket.RunFolder;
        public bool StopWanted => ticket.StopWanted;
        public bool HasFailed => !IsRunning && Progress?.IsSaved != true && Progress?.IsTooNew != true;

        static double Now => RunTicket.Seconds(DateTime.UtcNow);

        TrainingRun(RunTicket ticket, string stateFolder)
        {
            this.ticket = ticket;
            this.stateFolder = stateFolder;
            Poll();
        }

        /// <param name="stateFolder">Holds the log, and what <see cref="Attach"/> needs.</param>
        public static TrainingRun Start(string trainer, RunRequest request, string project, string stateFolder)
        {
            if (Attach(stateFolder)?.IsRunning == true) throw new UserException("A run is under way. Stop it first.");
            var arguments = request.Arguments(project);
            var ticket = new RunTicket { RunFolder = request.RunFolder(project), Launched = Now };
            ticket.LeftoverStarted = ReadProgress(ticket)?.Started ?? 0;
            ticket.Launch(trainer, arguments, project, LogIn(stateFolder));
            var run = new TrainingRun(ticket, stateFolder);
            run.Remember();
            return run;
        }

        /// <summary>The run that was started last, running or not, or null.</summary>
        public static TrainingRun Attach(string stateFolder) =>
            RunTicket.TryRead(TicketIn(stateFolder)) is RunTicket ticket ? new TrainingRun(ticket, stateFolder) : null;

        public string Status
        {
            get
            {
                if (Progress?.IsTooNew == true) return "This trainer is newer than the fastagents package. Update the package.";
                if (HasFailed && Progress == null) return "The run did not start. See the log below.";
                if (HasFailed)
                    return Progress.Message == "" ? "The trainer ended without saving. See the log below." : Progress.Message;
                if (!IsRunning) return Progress.State == "finished" ? "Finished and saved." : "Stopped and saved.";
                if (StopWanted || Progress?.State == "saving" || Progress?.IsOver == true) return "Saving and stopping...";
                if (Progress?.State == "waiting") return "Waiting for a player. To train in the editor, press Play.";
                if (Progress?.State != "training") return "Starting...";
                return $"Training with {Progress.Players} player{(Progress.Players == 1 ? "" : "s")}." +
                    (Progress.Limit == null ? "" : $" Limited by: {Progress.Limit}.");
            }
        }

        public void Poll()
        {
            if (!IsRunning) return;
            var alive = ticket.IsAlive(); // before the files are read, so that an ended run's last words are in them
            var latest = ReadProgress(ticket);
            if (latest != null && IsOwn(latest))
            {
                Progress = latest;
                if (ticket.OwnStarted == 0)
                {
                    ticket.OwnStarted = latest.Started;
                    Remember();
                }
            }
            var lines = (Files.TryRead(LogPath, LogBytes) ?? "").Split(new[] { '\r', '\n' }, StringSplitOptions.RemoveEmptyEntries);
            LogTail = string.Join("\n", lines.TakeLast(LogLines));
            IsRunning = alive && !(Progress?.IsOver == true && Now - Progress.Updated > ExitSeconds);
            if (IsRunning && StopWanted) WriteStopFile();
        }

        /// <summary>Asks the trainer to save, export and exit. <see cref="Poll"/> repeats the request.</summary>
        public void RequestStop()
        {
            ticket.StopWanted = true;
            Remember();
            Poll();
        }

        /// <summary>For a caller that is about to exit: returns once the trainer is sure to see the request.</summary>
        public void RequestStopAndConfirm(TimeSpan patience)
        {
            RequestStop();
            for (var clock = Stopwatch.StartNew(); IsRunning && Progress == null && clock.Elapsed < patience; Poll())
                Thread.Sleep(50);
        }

        /// <summary>Ends the trainer without saving. Its collectors and players end with it.</summary>
        public void Kill() => ticket.Kill();

        bool IsOwn(RunProgress progress) => ticket.OwnStarted != 0
            ? progress.Started == ticket.OwnStarted
            : progress.Started != ticket.LeftoverStarted && progress.Started > ticket.Launched - RunTicket.ClockSlack;

        /// <summary>
        /// Waits for this run's first report. Before it the trainer clears old requests, and the folder may belong to
        /// another run of the same id, which must not be stopped.
        /// </summary>
        void WriteStopFile()
        {
            if (Progress == null || Progress.IsOver) return;
            TryWriting(() => File.WriteAllText(Path.Combine(RunFolder, "run_logs", "stop"), ""));
        }

        void Remember() => TryWriting(() => ticket.Write(TicketIn(stateFolder)));

        /// <summary>A file that is busy for a moment must not end the watch over a live process.</summary>
        static void TryWriting(Action write)
        {
            try
            {
                write();
            }
            catch (Exception error) when (Files.IsFileError(error)) { }
        }

        static RunProgress ReadProgress(RunTicket ticket) =>
            RunProgress.TryParse(Files.TryRead(Path.Combine(ticket.RunFolder, "run_logs", "progress.json")));

        static string LogIn(string stateFolder) => Path.Combine(stateFolder, "trainer.log");
        static string TicketIn(string stateFolder) => Path.Combine(stateFolder, "run.json");
    }
}
