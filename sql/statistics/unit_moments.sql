-- One row per metric, experiment with `unit`, segment, arm and phase: its means' covariances.
{% if context.unit_fields %}
{{ jackknife(ref('unit_sums'), 'experiment_key, dimension_key, segment, variant_key, phase', context.metrics) }}
{% endif %}
