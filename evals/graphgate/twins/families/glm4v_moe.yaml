like: glm4v
processor_of: glm4v
