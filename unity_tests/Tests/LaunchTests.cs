using System;
using System.IO;
using System.Linq;

namespace FastAgents.Tests
{
    static class LaunchTests
    {
        static readonly string Scripts = CommandLine.OnWindows ? "Scripts" : "bin";

        public static void AProgramGetsExactlyTheGivenArguments()
        {
            var arguments = new[]
            {
                "", "two words", @"C:\My Game\", @"a\\b", "say \"hi\"", "\\\"", "it's", "$HOME `id` %PATH% ^ & | ; > *", "é 日本", "a\nb\n",
            };
            using var process = CommandLine.Start(
                Environment.ProcessPath,
                new[] { typeof(Program).Assembly.Location, "echo" }.Concat(arguments),
                start => start.RedirectStandardOutput = true);
            Check.Items(Json.Parse(process.StandardOutput.ReadToEnd()).Items.Select(item => item.Text), arguments);
            process.WaitForExit();
        }

        public static void MonoGetsPosixQuoting() => Check.Equal(
            @"--run-id=a """" ""a b\\"" ""it's \""\$x\`""", CommandLine.ForPosix(new[] { "--run-id=a", "", @"a b\", "it's \"$x`" }));

        public static void AProgramThatCannotStartIsNamed() =>
            Check.Refused("Cannot start", () => CommandLine.Start(Repository.At("no such program"), new string[0], _ => { }));

        public static void TheRequestBecomesFlags()
        {
            using var project = new Scratch();
            var config = project.Write("config/a.yaml");
            var request = new RunRequest { config = "\"config/a.yaml\" ", runId = "-my run" };
            var start = new[] { config, "--run-id=-my run", $"--results-dir={project.At("results")}" };
            Check.Equal(start.Append("--num-envs=1"), request.Arguments(project.Folder));

            (request.useBuild, request.build, request.players, request.mode) = (true, "Builds/My Game", 8, StartMode.Resume);
            request.moreFlags = @"--max-time 2h --env-args --run-id ""C:\a b\""";
            var build = $"--env={project.At("Builds/My Game")}";
            Check.Items(
                request.Arguments(project.Folder).Skip(3),
                "--resume", build, "--num-envs=8", "--max-time", "2h", "--env-args", "--run-id", @"C:\a b\");

            (request.autoPlayers, request.noGraphics, request.mode, request.moreFlags) = (true, true, StartMode.Overwrite, "");
            Check.Items(request.Arguments(project.Folder).Skip(3), "--force", build, "--num-envs=auto", "--no-graphics");

            request.useAuto = true;
            Check.Equal(true, request.Arguments(project.Folder).Contains("--auto"));
        }

        public static void AnEvaluationPlaysTheGameAsItsRunDid()
        {
            using var project = new Scratch();
            project.Write("run/configuration.yaml", "env_settings:\n  env_args:\n  - hard\n  num_areas: 8\n  timeout_wait: 90\nengine_settings:\n  time_scale: 2.5\n");
            var request = new RunRequest { moreFlags = "--max-time 2h --image-layout hwc" };
            var run = project.At("run");
            var game = new[] { "--num-areas=8", "--time-scale=2.5", "--image-layout=hwc" };
            Check.Equal(new[] { "evaluate", run, "--json", "--editor" }.Concat(game), request.EvaluationArguments(project.Folder, run));

            (request.useBuild, request.build, request.autoPlayers) = (true, "Game", true);
            Check.Refused("--env-args", () => request.EvaluationArguments(project.Folder, run));
            request.moreFlags += " --env-args hard";
            Check.Equal(
                new[] { $"--env={project.At("Game")}", "--num-envs=1" }.Concat(game).Concat(new[] { "--timeout-wait=90", "--env-args", "hard" }),
                request.EvaluationArguments(project.Folder, run).Skip(3));
        }

        public static void ARequestThatCannotWorkIsRefused()
        {
            using var project = new Scratch();
            project.Write("a.yaml");
            project.Write("build.yaml", "env_settings:\n  env_path: Game\n");
            project.Write("watch.yaml", "checkpoint_settings:\n  inference: true\n");
            void Refused(string words, Action<RunRequest> change)
            {
                var request = new RunRequest { config = "a.yaml" };
                change(request);
                Check.Refused(words, () => request.Arguments(project.Folder));
            }

            foreach (var runId in new[] { "", " ", "..", "a/b", "a:b", "a.", "NUL", "a\n" })
                Refused("run id", request => request.runId = runId);
            Refused("Choose a config", request => request.config = "");
            Refused("no config at", request => request.config = "b.yaml");
            Refused("not a valid path", request => request.config = "a\0");
            Refused("env_path", request => request.config = "build.yaml");
            Refused("inference", request => request.config = "watch.yaml");
            Refused("inference", request => request.moreFlags = "--infer");
            project.Write("force.yaml", "checkpoint_settings:\n  force: true\n");
            Refused("`force`", request => request.config = "force.yaml");
            Refused("`force`", request => request.moreFlags = "--force");
            Refused("`resume`", request => (request.mode, request.moreFlags) = (StartMode.Overwrite, "--resume"));
            Refused("results folder", request => request.results = "");
            Refused("Choose the build", request => request.useBuild = true);
            Refused("at least 1", request => (request.useBuild, request.build, request.players) = (true, "Game", 0));
            Refused("remove --run", request => request.moreFlags = "--run=other");
            Refused("not closed", request => request.moreFlags = "--env-args \"a");
        }

        public static void TheNearestTrainerIsFound()
        {
            using var scratch = new Scratch();
            var path = $"{Path.PathSeparator}relative{Path.PathSeparator}\"{scratch.At("tools")}\"";
            string Find() => TrainerLocator.Find(
                "", scratch.At("game"), name => name == "PATH" ? path : name == "VIRTUAL_ENV" ? scratch.At("active") : null);

            Check.Refused("Install fastagents", () => Find());
            foreach (var folder in new[] { "tools", $"active/{Scripts}", $".venv/{Scripts}", $"game/venv/{Scripts}" })
                Check.Equal(scratch.Write($"{folder}/{TrainerLocator.FileName}"), Find());
        }

        public static void AChosenTrainerIsUsedOrRefused()
        {
            using var scratch = new Scratch();
            var trainer = scratch.Write($"copy/.venv/{Scripts}/{TrainerLocator.FileName}");
            string Find(string chosen) => TrainerLocator.Find(chosen, scratch.Folder, _ => Path.GetDirectoryName(trainer));

            foreach (var chosen in new[] { trainer, $"\"{trainer}\"", $"copy/.venv/{Scripts}", "copy/.venv", "copy" })
                Check.Equal(trainer, Find(chosen));
            Check.Refused("There is no fastagents-learn", () => Find("elsewhere"));
            Check.Refused("There is no fastagents-learn", () => Find(scratch.Write("mlagents-learn.exe")));
        }
    }
}
