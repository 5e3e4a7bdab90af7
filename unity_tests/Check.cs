using System;
using System.Collections.Generic;
using System.Text.Json;

namespace FastAgents.Tests
{
    /// <summary>Assertions.</summary>
    static class Check
    {
        static readonly JsonSerializerOptions WithTuples = new JsonSerializerOptions { IncludeFields = true };

        /// <summary>Compares as JSON, which covers sequences and shows invisible characters.</summary>
        public static void Equal<T>(T expected, T actual)
        {
            var (wanted, got) = (JsonSerializer.Serialize(expected, WithTuples), JsonSerializer.Serialize(actual, WithTuples));
            if (wanted != got) throw new Exception($"\nexpected {wanted}\n but got {got}");
        }

        public static void Items<T>(IEnumerable<T> actual, params T[] expected) => Equal(expected, actual);

        public static void Contains(string part, string text)
        {
            if (text?.Contains(part) != true) throw new Exception($"'{part}' is not in '{text}'");
        }

        public static void Refused(string words, Action action)
        {
            try
            {
                action();
            }
            catch (UserException error)
            {
                Contains(words, error.Message);
                return;
            }
            throw new Exception($"expected a refusal with '{words}'");
        }
    }
}
