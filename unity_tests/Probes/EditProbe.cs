using System.Collections.Generic;
using System.Linq;

namespace FastAgents.Tests
{
    /// <summary>Changes every editable row of some configs, so that Python can check what the trainer reads from them.</summary>
    static class EditProbe
    {
        public static object EditEverything(string[] configs) => configs.ToDictionary(path => path, Edit);

        static object Edit(string path)
        {
            try
            {
                var fields = new ConfigForm(ConfigText.Read(path).Text, Repository.Schema).Fields;
                var edits = fields.Where(field => field.Obstacle == null && !field.Schema.IsDeprecated) // those set another key too
                    .ToDictionary(field => field, Another);
                ConfigForm.Save(path, Repository.Schema, edits.Select(edit => KeyValuePair.Create(edit.Key.Id, edit.Value)));
                return new { edits = edits.Select(edit => new { path = edit.Key.Path, typed = edit.Value }) };
            }
            catch (UserException error)
            {
                return new { refused = error.Message };
            }
        }

        static string Another(ConfigField field) => field.Schema.Type switch
        {
            "integer" => "14",
            "number" => "0.375",
            "boolean" => ConfigField.IsTrue(field.Value) ? "false" : "true",
            _ => field.Schema.Choices.FirstOrDefault(choice => choice != field.Value) ?? @"C:\new\Ann's: #1",
        };
    }
}
