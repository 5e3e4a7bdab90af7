using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;

namespace FastAgents
{
    public enum StartMode { New, Resume, Overwrite }

    /// <summary>What the user chose in the window, and the arguments that say so. Paths may be relative to the project.</summary>
    [Serializable]
    public sealed class RunRequest
    {
        // The trainer would escape these on Windows, and the run's folder would have another name.
        static readonly Regex BadFolderName = new Regex(
            @"\A\s*\z|[<>:""/\\|?*\p{Cc}]|[. ]\z|\A(con|prn|aux|nul|com\d|lpt\d) *(\..*)?\z", RegexOptions.IgnoreCase);

        public string config = "";
        public string runId = "first";
        public string results = "results";
        public StartMode mode;
        public bool useBuild;
        public string build = "";
        public int players = 4;
        public bool autoPlayers;
        public bool noGraphics;
        public string moreFlags = "";

        public string RunFolder(string project)
        {
            if (BadFolderName.IsMatch(runId))
                throw new UserException($"The run id '{runId}' cannot name a folder. Use letters, digits, - and _.");
            return Path.Combine(ResultsFolder(project), runId);
        }

        public List<string> Arguments(string project)
        {
            RunFolder(project);
            var configPath = Files.Resolve(project, config);
            if (!File.Exists(configPath))
                throw new UserException(config.Trim() == ""
                    ? "Choose a config: the YAML file that lists your behaviors."
                    : $"There is no config at {configPath}. Choose it again.");

            // With "=", a value that begins with a dash is not taken for a flag.
            var arguments = new List<string> { configPath, $"--run-id={runId}", $"--results-dir={ResultsFolder(project)}" };
            if (mode != StartMode.New) arguments.Add(mode == StartMode.Resume ? "--resume" : "--force");
            arguments.AddRange(useBuild ? BuildArguments(project) : new[] { "--num-envs=1" });
            var more = CommandLine.Split(moreFlags);
            RefuseConflicts(Outline(configPath), more);
            arguments.AddRange(more);
            return arguments;
        }

        string ResultsFolder(string project) => results.Trim() == ""
            ? throw new UserException("Name a results folder, such as results.")
            : Files.Resolve(project, results);

        IEnumerable<string> BuildArguments(string project)
        {
            if (build.Trim() == "") throw new UserException("Choose the build's executable, or train in the editor.");
            if (!autoPlayers && players < 1) throw new UserException("Players: use at least 1.");
            yield return $"--env={Files.Resolve(project, build)}";
            yield return autoPlayers ? "--num-envs=auto" : $"--num-envs={players}";
            if (noGraphics) yield return "--no-graphics";
        }

        void RefuseConflicts(YamlNode file, string[] more)
        {
            var flags = more.TakeWhile(word => word != "--env-args").Select(word => word.Split('=')[0]).ToList();
            string Typed(string full) => flags.Find(flag => flag.Length > 2 && full.StartsWith(flag, StringComparison.Ordinal));

            // These two say where the progress file is.
            if ((Typed("--run-id") ?? Typed("--results-dir")) is string own)
                throw new UserException($"More flags: remove {own}, and use the Run id and Results fields instead.");
            bool Asked(string key) => Typed("--" + key) != null || ConfigField.IsTrue(file["checkpoint_settings"]?[key]?.Value ?? "");
            // Resuming beats forcing, so these would do something other than what "Start as" shows.
            var contrary = mode == StartMode.New && Asked("force") ? "force" : mode != StartMode.Resume && Asked("resume") ? "resume" : null;
            if (contrary != null)
                throw new UserException($"The config or More flags asks for `{contrary}`. Remove that, and choose it under Start as.");
            if (Asked("inference"))
                throw new UserException(
                    "An inference run reports nothing, so this window could not stop it. Remove the flag or the config's " +
                    "`inference`. To watch a model, assign it and press Play.");
            // No flag can unset the file's build.
            if (!useBuild && file["env_settings"]?["env_path"]?.IsEmpty == false)
                throw new UserException("The config names a build in env_path. Remove that line to train in the editor.");
        }

        static YamlNode Outline(string configPath)
        {
            try
            {
                return YamlOutline.Parse(ConfigText.Read(configPath).Text);
            }
            catch (UserException)
            {
                return new YamlNode(); // the trainer reads more kinds of file than the window does, and reports the bad ones
            }
        }
    }
}
