using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace FastAgents
{
    /// <summary>What the trainer's JSON Schema says about one key, with references and trainer cases resolved.</summary>
    public sealed class SchemaNode
    {
        readonly Json root;
        readonly string trainerType;
        readonly List<Json> parts;

        SchemaNode(Json root, string trainerType, IEnumerable<Json> written)
        {
            this.root = root;
            this.trainerType = trainerType;
            parts = written.SelectMany(Expand).ToList();
        }

        /// <summary>The schema of a behavior. Without a trainer type it has no hyperparameters.</summary>
        public static SchemaNode Behavior(Json schema, string trainerType) =>
            new SchemaNode(schema, trainerType, new[] { schema["properties"]["behaviors"]["additionalProperties"] });

        public SchemaNode this[string key] => new SchemaNode(root, trainerType, parts.Select(part => part["properties"][key]));

        public IEnumerable<string> Keys => parts.SelectMany(part => part["properties"].Keys).Distinct();

        public string Description => First("description").Text ?? "";

        /// <summary>Of several types the first is the real one; the others are spellings such as 3e-4.</summary>
        public string Type => First("type").Text ?? First("type").Items.FirstOrDefault().Text;

        public string[] Choices => First("enum").Items.Select(item => item.Text).Where(text => text != null).ToArray();
        public double? Minimum => First("minimum").Number;
        public double? Above => First("exclusiveMinimum").Number;
        public double? Maximum => First("maximum").Number;

        /// <summary>A section whose default is null switches a feature on merely by being there.</summary>
        public bool IsOffByDefault => parts.Any(part => part.Keys.Contains("default") && part["default"].IsNull);

        public bool IsDeprecated => Description.StartsWith("Deprecated", StringComparison.Ordinal);

        /// <summary>Empty for a key that follows another unless it is written. Its description names the other.</summary>
        public string Default
        {
            get
            {
                if (Description.Contains("Left out, it is ")) return "";
                var value = First("default");
                if (value.Flag is bool flag) return flag ? "true" : "false";
                return value.Number?.ToString("0.############", CultureInfo.InvariantCulture) ?? value.Text ?? "";
            }
        }

        Json First(string keyword) => parts.Select(part => part[keyword]).FirstOrDefault(value => !value.IsNull);

        IEnumerable<Json> Expand(Json part)
        {
            if (part.IsNull) return Enumerable.Empty<Json>();
            if (part["$ref"].Text is string reference)
                return Expand(reference.Split('/').Skip(1).Aggregate(root, (node, key) => node[key]));
            var applies = trainerType != null && part["if"]["properties"]["trainer_type"]["const"].Text == trainerType;
            return part["allOf"].Items.Append(applies ? part["then"] : default).SelectMany(Expand).Prepend(part);
        }
    }
}
