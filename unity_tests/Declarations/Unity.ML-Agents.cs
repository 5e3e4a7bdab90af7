// The part of com.unity.ml-agents that the sample uses. It is compiled against, and never run.
using System.Collections.Generic;
using UnityEngine;

namespace Unity.MLAgents
{
    public class Academy
    {
        public static Academy Instance { get; }
        public bool IsCommunicatorOn { get; }
    }

    public class Agent : MonoBehaviour
    {
        public int MaxStep;
        public virtual extern void Initialize();
        public virtual extern void OnEpisodeBegin();
        public virtual extern void CollectObservations(Sensors.VectorSensor sensor);
        public virtual extern void OnActionReceived(Actuators.ActionBuffers actions);
        public virtual extern void Heuristic(in Actuators.ActionBuffers actionsOut);
        public extern void AddReward(float increment);
        public extern void EndEpisode();
    }

    public class DecisionRequester : MonoBehaviour
    {
        public int DecisionPeriod;
    }
}

namespace Unity.MLAgents.Actuators
{
    public readonly struct ActionSegment<T> where T : struct
    {
        public extern T this[int index] { get; set; }
    }

    public readonly struct ActionBuffers
    {
        public ActionSegment<float> ContinuousActions { get; }
    }

    public struct ActionSpec
    {
        public static extern ActionSpec MakeContinuous(int numActions);
    }
}

namespace Unity.MLAgents.Areas
{
    public class TrainingAreaReplicator : MonoBehaviour
    {
        public GameObject baseArea;
        public float separation;
        public bool buildOnly;
    }
}

namespace Unity.MLAgents.Policies
{
    public class BrainParameters
    {
        public int VectorObservationSize;
        public Actuators.ActionSpec ActionSpec { get; set; }
    }

    public class BehaviorParameters : MonoBehaviour
    {
        public BrainParameters BrainParameters { get; internal set; }
        public string BehaviorName { get; set; }
    }
}

namespace Unity.MLAgents.Sensors
{
    public class VectorSensor
    {
        public extern void AddObservation(IList<float> observation);
    }
}
