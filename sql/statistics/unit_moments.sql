-- One row per metric, experiment with `unit`, segment, arm and phase: its means' covariances.
{% if context.unit_fields %}
{% set keys = 'experiment_key, dimension_key, segment, variant_key, phase' %}
{{ jackknife(ref('unit_sums'), keys, context.metrics) }}
{% endif %}
