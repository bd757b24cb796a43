import tempfile
import unittest
from pathlib import Path

from portal import Portal
from seed import owner_of, seed


class PortalTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(cls.directory.cleanup)
        data = Path(cls.directory.name)
        seed(data)
        cls.portal = Portal(data)

    def get(self, target, user=owner_of(1000)):
        return self.portal.handle("GET", target, f"seeded-{user}")

    def test_a_customer_sees_an_invoice(self):
        self.assertIn(b"Invoice 1000", self.get("/invoices/1000").body)

    def test_a_stranger_must_sign_in(self):
        self.assertEqual(self.get("/invoices", "nobody").status, 401)

    def test_only_staff_export(self):
        self.assertEqual(self.get("/admin/export").status, 403)
        self.assertEqual(self.get("/admin/export", "backoffice").status, 200)
