using System;
using System.Threading.Tasks;

namespace FastAgents.Window
{
    /// <summary>The trainer that the window uses, and its schema, which is fetched in the background when first needed.</summary>
    sealed class Installation
    {
        string chosen;
        Task<Json> schema;

        /// <summary>Null if there is none; <see cref="Problem"/> then says why.</summary>
        public string Trainer { get; private set; }

        public string Problem { get; private set; }

        public Task<Json> Schema
        {
            get
            {
                var trainer = Trainer ?? throw new UserException(Problem);
                return schema ??= Task.Run(() => SchemaSource.Fetch(trainer));
            }
        }

        /// <summary>Looks at the disk only when the choice has changed, or `again` is set.</summary>
        public void Find(bool again = false)
        {
            if (!again && chosen == WindowSettings.instance.trainer) return;
            chosen = WindowSettings.instance.trainer;
            var before = Trainer;
            try
            {
                (Trainer, Problem) = (TrainerLocator.Find(chosen, WindowSettings.Project, Environment.GetEnvironmentVariable), null);
            }
            catch (UserException error)
            {
                (Trainer, Problem) = (null, error.Message);
            }
            if (Trainer != before || schema?.IsFaulted == true) schema = null;
        }
    }
}
