"""Encodes every sensor of a behavior and joins the results."""

from collections.abc import Sequence

from torch import Tensor, nn

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ObservationSpec, ObservationType
from fastagents_trainers.networks import attention
from fastagents_trainers.networks.attention import EntityEmbedding, SelfAttention, attention_layer
from fastagents_trainers.networks.graph import Graph
from fastagents_trainers.networks.images import ConvEncoder, ResNetEncoder, image_encoder
from fastagents_trainers.networks.layers import MLP, joined
from fastagents_trainers.networks.vectors import VectorEncoder
from fastagents_trainers.settings import NetworkSettings

ATTENTION_WIDTH = 128


def _check(sensors: Sequence[ObservationSpec]) -> None:
    if not any(all(sensor.shape) for sensor in sensors):
        raise UserError(
            "The agents observe nothing. In Unity, add a sensor, or raise the Space Size of the Vector Observation "
            "in their Behavior Parameters."
        )
    for sensor in sensors:
        if not 1 <= len(sensor.shape) <= 3 or (len(sensor.shape) == 2 and not all(sensor.shape)):
            raise UserError(
                f"The sensor '{sensor.name}' has the shape {tuple(sensor.shape)}. In Unity, remove it, or make it "
                "a vector, an image, or a buffer that holds at least one entity of at least one number."
            )


class ObservationEncoder(nn.Module):
    """Encodes vectors and images in sensor order, then the entities of all buffer sensors by attention."""

    def __init__(self, sensors: Sequence[ObservationSpec], settings: NetworkSettings) -> None:
        super().__init__()
        _check(sensors)
        self.sensors = tuple(sensors)
        # Both are keyed by the sensor's position. An empty vector is in neither.
        self.fixed: dict[int, VectorEncoder | ConvEncoder | ResNetEncoder] = {}
        self.entities: dict[int, EntityEmbedding] = {}
        self.processors = nn.ModuleList()
        has_own = any(len(sensor.shape) != 2 and all(sensor.shape) for sensor in sensors)
        for index, sensor in enumerate(sensors):
            if len(sensor.shape) == 2:
                self.entities[index] = EntityEmbedding(sensor.shape[1], ATTENTION_WIDTH, ATTENTION_WIDTH * has_own)
                self.processors.append(self.entities[index])
                continue
            encoder = (
                VectorEncoder(sensor.shape[0], settings.normalize)
                if len(sensor.shape) == 1
                else image_encoder(sensor, settings.vis_encode_type, settings.hidden_units)
            )
            self.processors.append(encoder)
            if encoder.size:
                self.fixed[index] = encoder
        own_size = sum(encoder.size for encoder in self.fixed.values())
        self.rsa = SelfAttention(ATTENTION_WIDTH) if self.entities else None
        self.x_self_encoder = MLP([attention_layer(own_size, ATTENTION_WIDTH)]) if self.entities and has_own else None
        self.size = own_size + (ATTENTION_WIDTH if self.entities else 0)
        self.goals = [index for index in self.fixed if sensors[index].observation_type == ObservationType.GOAL_SIGNAL]
        self.goal_size = sum(self.fixed[index].size for index in self.goals)

    def update_normalizers(self, obs: Sequence[Tensor], real: Tensor | None = None) -> None:
        for encoder, rows in zip(self.processors, obs, strict=True):
            if isinstance(encoder, VectorEncoder) and encoder.normalizer is not None:
                encoder.normalizer.update(rows, real)

    def forward(self, obs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Returns the whole encoding [n, size], and that of each goal sensor."""
        encoded = {index: encoder.forward(obs[index]) for index, encoder in self.fixed.items()}
        parts = list(encoded.values())
        if self.rsa is not None:
            own = None if self.x_self_encoder is None else self.x_self_encoder.forward(joined(parts))
            embedded = joined([embedding.forward(obs[index], own) for index, embedding in self.entities.items()])
            parts.append(self.rsa.forward(embedded, joined([attention.find_padding(obs[i]) for i in self.entities])))
        return joined(parts), [encoded[index] for index in self.goals]

    def write(self, graph: Graph, obs: Sequence[str], byte_images: Sequence[bool]) -> tuple[str, list[str]]:
        encoded = {
            index: encoder.write(graph, obs[index])
            if isinstance(encoder, VectorEncoder)
            else encoder.write(graph, obs[index], byte_images[index])
            for index, encoder in self.fixed.items()
        }
        parts = [graph.concat(list(encoded.values()))] if encoded else []
        if self.rsa is not None:
            own = None if self.x_self_encoder is None else self.x_self_encoder.write(graph, parts[0])
            counts = {index: self.sensors[index].shape[0] for index in self.entities}
            embedded = [self.entities[index].write(graph, obs[index], count, own) for index, count in counts.items()]
            padding = [attention.write_padding(graph, obs[index]) for index in self.entities]
            parts.append(self.rsa.write(graph, graph.concat(embedded), graph.concat(padding), sum(counts.values())))
        return graph.concat(parts), [encoded[index] for index in self.goals]
