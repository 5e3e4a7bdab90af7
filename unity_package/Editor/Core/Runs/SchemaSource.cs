using System;
using System.Text;

namespace FastAgents
{
    /// <summary>Asks the installed trainer for its keys, so the inspector never disagrees with it.</summary>
    public static class SchemaSource
    {
        const int TimeoutMilliseconds = 60_000; // a virus scanner can hold up Python's first start

        /// <summary>Blocks for as long as Python takes to start.</summary>
        public static Json Fetch(string trainer)
        {
            var tools = TrainerLocator.Tools(trainer);
            using var process = CommandLine.Start(tools, new[] { "schema" }, start =>
            {
                start.RedirectStandardOutput = start.RedirectStandardError = true;
                start.StandardOutputEncoding = start.StandardErrorEncoding = Encoding.UTF8;
                start.EnvironmentVariables["PYTHONIOENCODING"] = "utf-8";
                start.EnvironmentVariables.Remove(TrainingRun.LogVariable);
            });
            var output = process.StandardOutput.ReadToEndAsync();
            var errors = process.StandardError.ReadToEndAsync();
            if (!process.WaitForExit(TimeoutMilliseconds))
            {
                process.Kill();
                throw new UserException($"`{tools} schema` did not answer within a minute. Try it in a terminal.");
            }
            try
            {
                return Json.Parse(output.Result);
            }
            catch (FormatException)
            {
                throw new UserException($"`{tools} schema` failed. Install or upgrade fastagents again.\n{errors.Result.Trim()}");
            }
        }
    }
}
