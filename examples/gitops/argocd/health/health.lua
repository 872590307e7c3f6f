-- Argo CD's health check for an XGBoostTrainingJob. It reads the conditions, as Flux does.
local status = obj.status
if status == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator to see this spec." }
end

-- No two of these are ever true at once.
local health = { Ready = "Healthy", Stalled = "Degraded", Suspended = "Suspended" }
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" and health[condition.type] ~= nil then
    return { status = health[condition.type], message = condition.message }
  end
end
return { status = "Progressing", message = status.message }
