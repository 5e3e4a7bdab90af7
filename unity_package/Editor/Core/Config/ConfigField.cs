using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text.RegularExpressions;

namespace FastAgents
{
    /// <summary>One row of the inspector.</summary>
    public sealed class ConfigField
    {
        public IReadOnlyList<string> Path { get; internal set; }
        public SchemaNode Schema { get; internal set; }

        /// <summary>What a run would use: the file's value, else that of default_settings, else the default.</summary>
        public string Value { get; internal set; }

        public bool IsWritten { get; internal set; }

        /// <summary>Why the row is read-only, or null.</summary>
        public string Obstacle { get; internal set; }

        /// <summary>The behavior's name, or default_settings.</summary>
        public string Owner { get; internal set; }

        /// <summary>The keys between the owner and this one, such as "reward_signals / extrinsic".</summary>
        public string Section { get; internal set; }

        public string Key => Path.Last();
        public string Id => string.Join("\n", Path);

        public static bool IsTrue(string value) => Regex.IsMatch(value, "^(true|yes|on|1)$", RegexOptions.IgnoreCase);

        public string Tooltip => string.Join("\n", new[]
        {
            Schema.Description,
            Schema.Default == "" ? "" : $"Default: {Schema.Default}",
            Obstacle == null ? "" : $"Read-only, because {Obstacle}. Use a text editor.",
        }.Where(line => line != ""));

        /// <summary>What the user typed, as YAML that both this trainer and mlagents-learn read as meant.</summary>
        /// <exception cref="UserException">It is not a value that this key can have.</exception>
        public string ToYaml(string typed)
        {
            typed = typed.Trim();
            if (Schema.Choices.Length > 0 || Schema.Type == "boolean")
            {
                var choices = Schema.Type == "boolean" ? new[] { "true", "false" } : Schema.Choices;
                return choices.Contains(typed) ? typed : throw Refusal($"choose one of {string.Join(", ", choices)}");
            }
            if (typed == "" && Schema.IsOffByDefault) return "null";
            if (Schema.Type == "integer" || Schema.Type == "number") return Number(typed.Replace("_", ""));
            if (typed == "" || Regex.IsMatch(typed, @"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]")) throw Refusal("write one line of text");
            return $"'{typed.Replace("'", "''")}'"; // single quotes leave the backslashes of a Windows path alone
        }

        string Number(string typed)
        {
            var plain = CultureInfo.InvariantCulture;
            if (typed.IndexOf(',') >= 0) throw Refusal("use a dot for decimals, and no commas between thousands");
            if (!double.TryParse(typed, NumberStyles.Float, plain, out var number) || !double.IsFinite(number))
                throw Refusal("write a number, such as 500000, 0.0003 or 3e-4");
            if (number < Schema.Minimum) throw Refusal($"use at least {Schema.Minimum.Value.ToString(plain)}");
            if (number <= Schema.Above) throw Refusal($"use more than {Schema.Above.Value.ToString(plain)}");
            if (number > Schema.Maximum) throw Refusal($"use at most {Schema.Maximum.Value.ToString(plain)}");
            if (Schema.Type == "integer")
            {
                // 500.000 is half a million to much of the world, and 500 to YAML.
                if (number != Math.Floor(number) || Regex.IsMatch(typed, @"\.\d{3}$"))
                    throw Refusal("write a whole number, without a dot");
                return number.ToString("F0", plain);
            }
            // YAML reads 010 as 8.
            return Regex.IsMatch(typed, @"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$") ? typed : number.ToString("R", plain);
        }

        UserException Refusal(string advice) => new UserException($"{Key}: {advice}.");
    }
}
