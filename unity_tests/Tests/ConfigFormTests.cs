using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;

namespace FastAgents.Tests
{
    static class ConfigFormTests
    {
        const string Plain = "behaviors:\n  Kart:\n    max_steps: 100\n";

        static List<ConfigField> Fields(string text) => new ConfigForm(text, Repository.Schema).Fields;
        static ConfigField Field(string text, string key) => Fields(text).First(field => field.Owner == "Kart" && field.Key == key);
        static IEnumerable<string> Sections(string text) => Fields(text).Select(field => field.Section).Distinct();

        static void Save(string path, params (string Keys, string Typed)[] edits) => ConfigForm.Save(
            path,
            Repository.Schema,
            edits.Select(edit => KeyValuePair.Create($"behaviors.Kart.{edit.Keys}".Replace('.', '\n'), edit.Typed)));

        public static void EveryRowHasATooltipAndAKnownType()
        {
            foreach (var trainer in SchemaNode.Behavior(Repository.Schema, null)["trainer_type"].Choices)
            {
                var fields = Fields($"{Plain}    trainer_type: {trainer}\n    self_play:\n      window: 5\n");
                Check.Items(fields.Where(field => field.Schema.Description == "").Select(field => field.Id));
                Check.Items(fields.Select(field => field.Schema.Type).Distinct().Order(), "boolean", "integer", "number", "string");
            }
            Check.Contains("\nDefault: 0.0003", Field(Plain, "learning_rate").Tooltip);
        }

        public static void TheRowsFollowTheTrainerType()
        {
            Check.Equal("1024", Field(Plain, "batch_size").Value);
            var sac = Plain + "    trainer_type: SAC\n";
            Check.Equal("128", Field(sac, "batch_size").Value);
            Check.Equal((true, false), (Fields(sac).Any(row => row.Key == "tau"), Fields(sac).Any(row => row.Key == "lambd")));
            Check.Contains("Read-only", Field(sac, "trainer_type").Tooltip);
        }

        public static void ABehaviorShowsWhatItInherits()
        {
            var text = "default_settings:\n  trainer_type: sac\n  time_horizon: 7\n  max_steps: 1\n" + Plain;
            Check.Equal(("7", false), (Field(text, "time_horizon").Value, Field(text, "time_horizon").IsWritten));
            Check.Equal(("100", true), (Field(text, "max_steps").Value, Field(text, "max_steps").IsWritten));
            Check.Equal("0.005", Field(text, "tau").Value);
        }

        public static void AKeyThatFollowsAnotherClaimsNoValue() =>
            Check.Equal("", Field(Plain + "    hyperparameters:\n      learning_rate_schedule: constant\n", "beta_schedule").Value);

        public static void AValueBehindAMergeIsNotShownAsTheDefault()
        {
            var field = Field("behaviors:\n  A: &a\n    time_horizon: 7\n  Kart:\n    <<: *a\n", "time_horizon");
            Check.Equal("", field.Value);
            Check.Contains("<<", field.Obstacle);
        }

        public static void FeaturesThatAreOffHaveNoRows()
        {
            Check.Items(
                Sections(Plain + "    self_play: null\n"), "", "hyperparameters", "network_settings", "reward_signals / extrinsic");
            var curious = Sections(Plain + "    reward_signals:\n      curiosity:\n    network_settings:\n      memory:\n        memory_size: 8\n");
            Check.Items(
                curious,
                "", "hyperparameters", "network_settings", "network_settings / memory",
                "reward_signals / curiosity", "reward_signals / curiosity / network_settings");
        }

        public static void TypedValuesAreWrittenAsMeant()
        {
            foreach (var (key, typed, written) in new[]
            {
                ("max_steps", " 2e6 ", "2000000"), ("max_steps", "010", "10"), ("max_steps", "5_000", "5000"),
                ("learning_rate", "3e-4", "3e-4"), ("beta", ".5", "0.5"), ("beta", "010", "10"), ("normalize", "true", "true"),
                ("init_path", @"C:\new\Ann's #1.pt", @"'C:\new\Ann''s #1.pt'"), ("init_path", "", "null"),
            })
                Check.Equal(written, Field(Plain, key).ToYaml(typed));
            foreach (var (key, typed, advice) in new[]
            {
                ("beta", "0,5", "use a dot"), ("max_steps", "500.000", "whole number"), ("max_steps", "1.5", "whole number"),
                ("beta", "NaN", "write a number"), ("beta", "", "write a number"), ("beta", "1\nx: 2", "write a number"),
                ("batch_size", "0", "at least 1"), ("init_path", "a\nb: 1", "one line"),
                ("learning_rate_schedule", "fast", "linear"),
            })
                Check.Refused(advice, () => Field(Plain, key).ToYaml(typed));
            var tooHigh = Field(Plain + "    trainer_type: dqn\n", "exploration_final_eps");
            Check.Refused("at most 1", () => tooHigh.ToYaml("1.1"));
        }

        public static void SavingKeepsTheEncodingAndAllOtherBytes()
        {
            using var scratch = new Scratch();
            var path = scratch.At("a.yaml");
            foreach (var (encoding, mark) in new[]
            {
                (Encoding.UTF8, ""), (Encoding.UTF8, "\uFEFF"), (Encoding.Unicode, "\uFEFF"), (Encoding.BigEndianUnicode, "\uFEFF"),
                (Encoding.Latin1, ""),
            })
            {
                var text = $"{mark}behaviors: # größe\r\n  Kart:\r\n    unknown: [1, 2]\n    max_steps: 100 # é\r\n";
                File.WriteAllBytes(path, encoding.GetBytes(text));
                Save(path, ("max_steps", "7"));
                Check.Equal(encoding.GetBytes(text.Replace("100", "7")), File.ReadAllBytes(path));
            }
            Check.Refused("legacy code page", () => Save(path, ("init_path", "ü.pt")));
            Check.Items(Directory.GetFiles(scratch.Folder), path);
        }

        public static void HyperparametersBringTheirTrainerType()
        {
            using var scratch = new Scratch();
            var path = scratch.Write("a.yaml", Plain);
            Save(path, ("hyperparameters.beta", "0.1"), ("hyperparameters.num_epoch", "5"));
            Check.Equal(
                Plain + "    trainer_type: ppo\n    hyperparameters:\n      beta: 0.1\n      num_epoch: 5\n", File.ReadAllText(path));
        }

        public static void ARefusedSaveWritesNothing()
        {
            using var scratch = new Scratch();
            var path = scratch.Write("a.yaml", Plain);
            Check.Refused("time_horizon", () => Save(path, ("max_steps", "7"), ("time_horizon", "x")));
            Check.Refused("no longer", () => Save(path, ("max_steps", "7"), ("hyperparameters.tau", "1")));
            new FileInfo(path).IsReadOnly = true;
            Check.Refused("read-only", () => Save(path, ("max_steps", "7")));
            new FileInfo(path).IsReadOnly = false;
            Check.Equal(Plain, File.ReadAllText(path));
            Check.Refused("Cannot read", () => Save(scratch.At("gone.yaml")));
            Check.Refused("no behavior", () => Fields("# nothing yet\n"));
        }
    }
}
