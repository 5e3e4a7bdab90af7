using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Text;
using Newtonsoft.Json.Linq;

namespace FastAgents
{
    /// <summary>What it takes to find a run or an evaluation again after a domain reload or a restart of the editor.</summary>
    sealed class RunTicket
    {
        public const double ClockSlack = 3; // seconds by which two readings of a start time may differ

        public string RunFolder;
        public int ProcessId;
        public double ProcessStart; // the system hands a process id out again
        public double Launched;
        public double LeftoverStarted; // `started` in the progress file that an earlier run left
        public double OwnStarted; // 0 until this run has written its own
        public bool StopWanted;

        public static RunTicket TryRead(string path)
        {
            try
            {
                var json = Json.Parse(Files.TryRead(path) ?? "");
                return json["folder"].Text == null ? null : new RunTicket
                {
                    RunFolder = json["folder"].Text,
                    ProcessId = (int)(json["pid"].Number ?? 0),
                    ProcessStart = json["process_start"].Number ?? 0,
                    Launched = json["launched"].Number ?? 0,
                    LeftoverStarted = json["leftover"].Number ?? 0,
                    OwnStarted = json["own"].Number ?? 0,
                    StopWanted = json["stop"].Flag == true,
                };
            }
            catch (FormatException)
            {
                return null;
            }
        }

        public void Write(string path)
        {
            var json = new JObject
            {
                ["folder"] = RunFolder,
                ["pid"] = ProcessId,
                ["process_start"] = ProcessStart,
                ["launched"] = Launched,
                ["leftover"] = LeftoverStarted,
                ["own"] = OwnStarted,
                ["stop"] = StopWanted,
            };
            Files.Replace(path, Encoding.UTF8.GetBytes(json.ToString()));
        }

        /// <summary>Starts the process that this ticket stands for, with its output in the log.</summary>
        public void Launch(string program, IEnumerable<string> arguments, string project, string log)
        {
            Directory.CreateDirectory(Path.GetDirectoryName(log));
            File.WriteAllText(log, ""); // fails now, if at all, and not once there is a process to lose
            using var process = CommandLine.Start(program, arguments, start =>
            {
                start.WorkingDirectory = project;
                start.EnvironmentVariables[TrainingRun.LogVariable] = log;
            });
            ProcessId = process.Id;
            ProcessStart = StartOf(process.Id) ?? 0;
        }

        public bool IsAlive() => StartOf(ProcessId) is double start && Math.Abs(start - ProcessStart) < ClockSlack;

        public void Kill()
        {
            try
            {
                if (!IsAlive()) return;
                using var process = Process.GetProcessById(ProcessId);
                process.Kill();
            }
            catch (Exception error) when (IsProcessGone(error)) { }
        }

        public static double Seconds(DateTime utc) => (utc - DateTime.UnixEpoch).TotalSeconds;

        static double? StartOf(int processId)
        {
            try
            {
                using var process = Process.GetProcessById(processId);
                return process.HasExited ? (double?)null : Seconds(process.StartTime.ToUniversalTime());
            }
            catch (Exception error) when (IsProcessGone(error))
            {
                return null;
            }
        }

        static bool IsProcessGone(Exception error) =>
            error is ArgumentException || error is InvalidOperationException || error is Win32Exception;
    }
}
