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

        // The keys of a run's configuration.yaml that say how its game was played. Each is a flag of `evaluate` too.
        static readonly (string Section, string[] Keys)[] GameKeys =
        {
            ("env_settings", new[] { "num_areas" }),
            ("engine_settings", new[] { "time_scale", "width", "height", "quality_level", "target_frame_rate", "capture_frame_rate" }),
        };

        public string config = "";
        public string runId = "first";
        public string results = "results";
        public StartMode mode;
        public bool useAuto;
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
            if (useAuto) arguments.Add("--auto");
            arguments.AddRange(useBuild ? BuildArguments(project, "auto") : new[] { "--num-envs=1" });
            var more = CommandLine.Split(moreFlags);
            RefuseConflicts(Outline(configPath), more);
            arguments.AddRange(more);
            return arguments;
        }

        /// <summary>Plays the run's models where "Train in" says, with the game set up as it was in that run.</summary>
        public List<string> EvaluationArguments(string project, string runFolder)
        {
            var more = CommandLine.Split(moreFlags);
            var flags = more.TakeWhile(word => word != "--env-args").ToList();
            var trained = Outline(Path.Combine(runFolder, "configuration.yaml"));
            var arguments = new List<string> { "evaluate", runFolder, "--json" };
            var demo = flags.Contains("--demo");
            arguments.AddRange(useBuild ? BuildArguments(project, "1") : new[] { demo ? "--demo" : "--editor" });
            foreach (var (section, keys) in GameKeys)
                foreach (var key in keys.Where(key => trained[section]?[key]?.IsEmpty == false))
                    arguments.Add($"--{key.Replace('_', '-')}={trained[section][key].Value}");
            var layout = flags.SelectMany(word => word.Split('=')).SkipWhile(word => word != "--image-layout").ElementAtOrDefault(1)
                ?? Outline(Files.Resolve(project, config))["fastagents"]?["image_layout"]?.Value;
            if (!string.IsNullOrEmpty(layout)) arguments.Add($"--image-layout={layout}");
            if (!useBuild && !demo) return arguments; // without --timeout-wait, the editor is awaited for ever

            if (trained["env_settings"]?["timeout_wait"]?.Value is string seconds) arguments.Add($"--timeout-wait={seconds}");
            var gameArguments = trained["env_settings"]?["env_args"];
            if (flags.Count == more.Length && gameArguments?.IsEmpty == false && gameArguments.Value != "[]")
                throw new UserException("The run gave its build arguments. To evaluate it, put them in More flags, after --env-args.");
            arguments.AddRange(more.Skip(flags.Count));
            return arguments;
        }

        string ResultsFolder(string project) => results.Trim() == ""
            ? throw new UserException("Name a results folder, such as results.")
            : Files.Resolve(project, results);

        IEnumerable<string> BuildArguments(string project, string automaticPlayers)
        {
            if (build.Trim() == "") throw new UserException("Choose the build's executable, or train in the editor.");
            if (!autoPlayers && players < 1) throw new UserException("Players: use at least 1.");
            yield return $"--env={Files.Resolve(project, build)}";
            yield return autoPlayers ? $"--num-envs={automaticPlayers}" : $"--num-envs={players}";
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
            if (!File.Exists(configPath)) return new YamlNode();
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
