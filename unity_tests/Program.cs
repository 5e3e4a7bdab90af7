using System;
using System.Globalization;
using System.Linq;
using System.Reflection;
using System.Text.Json;

namespace FastAgents.Tests
{
    /// <summary>Without arguments, runs each public method of each *Tests class. With them, serves the tests in Python.</summary>
    static class Program
    {
        static int Main(string[] arguments)
        {
            // Much of the world writes 0,5.
            var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
            (culture.NumberFormat.NumberDecimalSeparator, culture.NumberFormat.NumberGroupSeparator) = (",", ".");
            CultureInfo.CurrentCulture = culture;

            if (arguments.Length == 0) return RunTests();
            var rest = arguments[1..];
            Console.WriteLine(JsonSerializer.Serialize<object>(arguments[0] switch
            {
                "echo" => rest,
                "roll" => RollerProbe.Replay(rest[0]),
                "edit" => EditProbe.EditEverything(rest),
                "train" => TrainerProbe.Drive(rest[0], rest[1], rest[2]),
                _ => throw new ArgumentException("Give no arguments to run the tests."),
            }));
            return 0;
        }

        static int RunTests()
        {
            var tests = typeof(Program).Assembly.GetTypes()
                .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .ToList();
            var failed = 0;
            foreach (var test in tests)
            {
                try
                {
                    test.Invoke(null, null);
                }
                catch (TargetInvocationException error)
                {
                    failed++;
                    Console.WriteLine($"FAILED {test.DeclaringType.Name}.{test.Name}: {error.InnerException}\n");
                }
            }
            Console.WriteLine($"{tests.Count - failed} passed, {failed} failed");
            return failed == 0 ? 0 : 1;
        }
    }
}
