using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace FastAgents
{
    /// <summary>
    /// A value read by Unity's Newtonsoft Json package, in which whatever is missing or of another type is null, so
    /// lookups chain. JsonUtility would not do: it cannot tell null from 0, nor read keys that are not known in advance.
    /// </summary>
    public readonly struct Json
    {
        readonly JToken token;

        Json(JToken token) => this.token = token;

        public bool IsNull => token == null || token.Type == JTokenType.Null;
        public string Text => Scalar as string;
        public bool? Flag => Scalar as bool?;

        /// <summary>Null for NaN and infinity too, which Python writes although JSON does not have them.</summary>
        public double? Number =>
            token?.Type is JTokenType.Integer or JTokenType.Float && double.IsFinite((double)token) ? (double?)token : null;

        public IReadOnlyList<Json> Items => (token as JArray ?? new JArray()).Select(item => new Json(item)).ToList();
        public IEnumerable<string> Keys => (token as JObject ?? new JObject()).Properties().Select(member => member.Name);
        public Json this[string key] => new Json((token as JObject)?[key]);

        object Scalar => (token as JValue)?.Value;

        /// <exception cref="FormatException">The text is not one whole JSON value.</exception>
        public static Json Parse(string text)
        {
            using var reader = new JsonTextReader(new StringReader(text)) { DateParseHandling = DateParseHandling.None };
            try
            {
                var json = new Json(JToken.ReadFrom(reader));
                return reader.Read() ? throw new FormatException("More follows the JSON value.") : json;
            }
            catch (JsonException error)
            {
                throw new FormatException(error.Message, error);
            }
        }
    }
}
