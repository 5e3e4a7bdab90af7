using System.IO;
using System.Linq;
using System.Reflection;

namespace FastAgents.Tests
{
    /// <summary>Where things were when the tests were built.</summary>
    static class Repository
    {
        public static string Sdk => Noted("Sdk");
        public static Json Schema { get; } = Json.Parse(File.ReadAllText(At("fastagents/config/config.schema.json")));

        public static string At(string path) => Path.GetFullPath(Path.Combine(Noted("Repository"), path));

        static string Noted(string key) =>
            typeof(Repository).Assembly.GetCustomAttributes<AssemblyMetadataAttribute>().Single(note => note.Key == key).Value;
    }
}
