using System;
using System.Text;
using Newtonsoft.Json.Linq;

namespace FastAgents
{
    /// <summary>What it takes to find a run again after a domain reload or a restart of the editor.</summary>
    sealed class RunTicket
    {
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
    }
}
