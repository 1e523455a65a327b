from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("study", "0004_visit_endings")]

    operations = [migrations.AddField("worker", "queues", models.JSONField(default=list))]
